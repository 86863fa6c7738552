"""From spoken words to beliefs about the emotion."""
