"""Front ends: from recordings to one array of frames each."""
