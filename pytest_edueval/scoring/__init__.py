"""Reading a reply, and comparing it with a key.

`reading` has the one order in which every reply is read, and `statements` finds the places that it
looks at. `letters`, `numbers`, `phrases` and others each know one kind of answer. `marking`
compares what was read with a key.
"""
