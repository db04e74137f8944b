"""D3IL's avoiding task (Jia et al., ICLR 2024) in a planar simulator."""
