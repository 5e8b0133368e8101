"""What the engines share to hand a failing input to a debugger."""
