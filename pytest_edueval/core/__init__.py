"""The values and protocols that every other package builds on."""
