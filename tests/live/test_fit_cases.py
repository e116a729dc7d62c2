#!/usr/bin/env python3
"""The recorded clusters of fit.py, answered through a real API server."""

import shlex
import sys

import fit
from controlplane import PROVREQ

if __name__ == "__main__":
    sys.argv += ["--serve", shlex.quote(PROVREQ) + " serve --kubeconfig={kubeconfig} --listen="]
    sys.exit(fit.main())
