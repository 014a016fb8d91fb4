"""Output for people to read: messages, summaries and plots."""
