// Package price formats prices and costs, which have no currency.
package price

import "strconv"

// Format formats an amount with two decimals, or with up to six if it is below 1.
func Format(amount float64) string {
	decimals := 2
	for scaled := amount; scaled > 0 && scaled < 1 && decimals < 6; scaled *= 10 {
		decimals++
	}
	text := strconv.FormatFloat(amount, 'f', decimals, 64)
	for ; decimals > 2 && text[len(text)-1] == '0'; decimals-- {
		text = text[:len(text)-1]
	}
	return text
}
