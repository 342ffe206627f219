// Package e2e holds only tests. They run the ingestd binary against other people's
// software: GStreamer and FFmpeg send, Linux switches, and FFmpeg and tshark judge.
package e2e
