"""Two-stage transfer learning for the ultrasonic method."""
