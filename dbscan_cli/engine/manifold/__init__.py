"""The manifold method.

`sample.py` clusters up to some thousands of rows, in the steps `reduce`, `neighbours`, `graph`, `layout`, `selection`,
`gaps`, `gaussians` and `chance`. `group.py` extends the result to all the rows by the vote in `prediction.py`.
"""
