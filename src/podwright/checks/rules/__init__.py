"""The rules, by subject. Each module defines one, and its docstring is the rule's page.

A check of bare manifests need not import a rule that can say nothing about them. So a subject's package may name, in
`QUIET_ON_MANIFESTS`, the modules that need pods, Events, nodes or a status; and in `MANIFESTS_NEED_ONE_OF`, those that
need certain kinds or fields. A field goes by its name in the API, and counts if any object sets it, at any depth.
A module that neither names always runs, and so does every rule on what came out of a cluster.
"""
