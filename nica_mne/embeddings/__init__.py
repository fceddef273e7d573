"""What a method can see in place of the present sample: delayed copies, or band power."""
