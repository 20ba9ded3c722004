"""Pictures of a game. `sight` says what is visible, `scene` lays it out, and `text`, `svg` and `raster` draw it."""
