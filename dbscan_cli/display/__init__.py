"""What people look at: messages, summaries and plots."""
