"""The model indicator: sampling which components are present together with the parameters."""
