"""An ordinary Storm bolt. It needs pystorm: pip install pystorm."""

import re

from pystorm import Bolt


class Split(Bolt):
    def process(self, tup):
        for word in re.findall(r"[^\W\d_]+", tup.values.line.lower()):
            self.emit([word])


Split().run()
