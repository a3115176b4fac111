"""What the OpenFlow backend adds to the facts."""

from cmape.contracts import App
from cmape.language.vocabulary import Attribute, Vocabulary

TYPES = {
    "Link": {
        "port_a": Attribute("int", default=0, description="its port on the switch a; 0 while that is not known"),
        "port_b": Attribute("int", default=0, description="its port on the switch b"),
        "errors": Attribute("float", default=0.0, description="frames with errors a second, at both its ports"),
    },
    "Flow": {
        "port": Attribute("int", default=0, description="the TCP and UDP port it was given, if the Config has no match")
    },
    "Host": {
        "node": Attribute("Node"),
        "address": Attribute("str"),
        "mac": Attribute("str", default="", description="from the Config or from ARP; empty while it is not known"),
    },
}

APP = App("openflow", "Ports and hosts of OpenFlow switches.", Vocabulary(TYPES), uses=("routing",))
