"""Making a new data set from others, by Python, by SQL or by ready-made cleaning."""
