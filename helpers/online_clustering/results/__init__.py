"""What a comparison found, as results and studies, and as their tables, figures and files."""
