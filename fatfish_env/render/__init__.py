"""Pictures of a game. `visible` says what is shown, `scene` lays it out, and `text`, `svg` and `raster` draw it."""
