"""`watch` as a service, with a log and the operator's page. `server.serve` runs it.

One thread decides, logs and answers, so nothing needs a lock and a model changes between two
profiles. Other threads only read the log, and slow work runs in a `worker` process.
"""
