"""Program text: reading, parsing, outlining, editing and comparing it. Nothing here runs it."""
