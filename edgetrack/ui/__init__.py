"""The browser page and the MJPEG stream: an ordinary client of the daemon."""
