"""The frame loop and all around it: settings, commands, sockets, systemd and storage."""
