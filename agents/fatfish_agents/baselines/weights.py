"""The numbers in the heuristic's evaluation, in hundredths of a point. Whole numbers keep its twins identical."""

import numpy as np

POINT = 100
CARD = 300
"""What a card is worth unplayed: whoever still holds cards at the end collects the last rows."""
PIP = 15
"""What each pip of a card is worth in the hand, where a high card can still top a catch."""
LICENCE = 70
"""A licence point counts for less than a sure point, since most licences can be lost again."""
FINAL_LICENCE = 20
"""How much of a final licence's point one more catch wins, or loses if it goes to the fewest."""

# By how many cards a row lacks for a catch. A caught row (0) starts afresh.
REACH = np.array([0, 55, 30, 10, 0])
"""The share of a row's promise that the next players collect, in percent."""
GROWTH = np.array([0, 2, 3, 4, 0])
"""The points that a row gains before it is caught."""
