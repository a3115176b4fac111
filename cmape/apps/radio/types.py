"""A sector: where it stands, how it is steered, and what its users report."""

from cmape.language.vocabulary import Attribute

TYPES = {
    "Sector": {
        "x": Attribute("float", description="metres east"),
        "y": Attribute("float", description="metres north"),
        "bearing": Attribute("float", description="its planned direction, in degrees counterclockwise from east"),
        "users": Attribute("int", default=0, description="how many stand evenly over it, from 35 to 250 m"),
        "power": Attribute("float", default=46.0, description="as planned, in dBm"),
        "beamwidth": Attribute("float", default=65.0, description="in degrees, at half power"),
        "front_to_back": Attribute("float", default=20.0, description="the most that its pattern takes off, in dB"),
        "path_loss": Attribute("float", default=37.6, description="in dB for each tenfold distance"),
        "up": Attribute("bool", default=True),
        "steered": Attribute("bool", "desired", False, "its azimuth and power may be changed"),
        "trim": Attribute("float", "desired", 0.0, "degrees turned to the left to make up for the wind"),
        "swing": Attribute("float", "desired", 0.0, "degrees turned to the left to cover for a neighbour"),
        "boost": Attribute("float", "desired", 0.0, "dB above its planned power"),
        "left": Attribute("float", default=0.0, description="the mean change in the SINR of its left half, in dB"),
        "right": Attribute("float", default=0.0, description="the same of its right half"),
        "lost": Attribute("float", default=0.0, description="the capacity lost by all users, over what its own have"),
        "report": Attribute("int", default=0, description="the number of the report that gave these three"),
    }
}
