"""The land, borders and towns that maps show, with no network."""
