"""Questions about a selection: does it hold on new rows, and which features matter?"""
