"""What a workload calls."""

QUIET_ON_MANIFESTS = ("api_access_denied", "dependency_fails", "dns_lookup_fails")

MANIFESTS_NEED_ONE_OF = {
    "address_matches_no_service": ("env", "envFrom", "command", "args"),
}
