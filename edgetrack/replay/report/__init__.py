"""One self-contained HTML page that explains an evaluation."""
