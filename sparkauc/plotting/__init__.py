"""Plot queries, series and rendering, shared by `sparkauc.plot` and the HTML report."""
