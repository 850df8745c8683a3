"""What a lowering did: its passes, its leftovers and the program's own facts."""
