"""Two-stage transfer learning for the ultrasonic method."""

from leakwise.training.ultrasonic.method import UltrasonicMethod

METHOD = UltrasonicMethod
