"""A strict stand-in for a LUSID tenant, served over HTTP on loopback.

Requests and replies are validated with the models of FINBOURNE's own SDK. Where LUSID's behaviour is not documented,
it does whatever would hurt a careless client most.
"""

from fake_tenant import drive, entities, holdings, instruments, luminesce, portfolios, signing_in
from fake_tenant.server import Fault, Tenant

__all__ = ["Fault", "Tenant", "drive", "entities", "holdings", "instruments", "luminesce", "portfolios", "signing_in"]
