"""Simulated plants, heard by ultrasonic microphones."""
