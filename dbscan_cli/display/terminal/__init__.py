"""Terminal output: messages, the progress bar, the preview of rows and text plots."""
