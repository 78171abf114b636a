package view

// Columns is how wide a terminal draws text.
func Columns(text string) int { return columns(text) }

// Fit cleans text, and cuts or pads it to a width.
func Fit(text string, width int) string { return pad(shorten(Clean(text), width), width) }
