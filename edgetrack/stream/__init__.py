"""The video stream: a client of the daemon that sends its frames as H.264."""
