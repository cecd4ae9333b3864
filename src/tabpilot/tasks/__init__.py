"""What differs between binary, multiclass and regression problems, so that nothing else has to branch."""
