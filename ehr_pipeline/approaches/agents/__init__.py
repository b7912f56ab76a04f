"""A user's own agent, which is a contestant and an approach in one.

`agent` makes it an approach. It is asked in one of three places: a function that was given to `ehr_pipeline.run` in
this process (`function`), a `module:function` in a child process (`process`), or an HTTP `endpoint`. `question` is all
that it sees, `firewall` keeps a function to the allowed hosts, and `key` hashes it, through `sources` and `snapshot`.
"""
