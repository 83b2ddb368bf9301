package demo

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	keysHelp  = "s flash sale   p change the price   b break stock   1-4 any service   q quit"
	linesHelp = "sale start, sale stop, break SERVICE, mend SERVICE, price [AMOUNT] and quit"

	// usualVictim is cached so briefly that its failure soon shows.
	usualVictim = "stock"
)

// spell returns the command that a key stands for now. Any other input is a command already.
func (d *demo) spell(input string) string {
	flip := func(name string) string {
		if d.with.services[name].broken.Load() {
			return "mend " + name
		}
		return "break " + name
	}
	switch input {
	case "s":
		if d.sale.Load() {
			return "sale stop"
		}
		return "sale start"
	case "p":
		return "price"
	case "b":
		return flip(usualVictim)
	case "1", "2", "3", "4":
		return flip(serviceNames[input[0]-'1'])
	case "q":
		return "quit"
	}
	return input
}

// do applies a command to both shops, and says what it has done.
func (d *demo) do(ctx context.Context, command string) (string, error) {
	switch verb, object, _ := strings.Cut(command, " "); {
	case command == "sale" || command == "sale start":
		d.sale.Store(true)
		return fmt.Sprintf("The sale is on: %d visitors a second.", saleRate), nil
	case command == "sale stop":
		d.sale.Store(false)
		return fmt.Sprintf("The sale is over: %d visitors a second.", quietRate), nil
	case verb == "break" || verb == "mend":
		return d.setBroken(cmp.Or(object, usualVictim), verb == "break")
	case verb == "price":
		return d.changePrice(ctx, object)
	}
	return "", fmt.Errorf("unknown command %q; there are %s", command, linesHelp)
}

func (d *demo) setBroken(name string, broken bool) (string, error) {
	if !slices.Contains(serviceNames, name) {
		return "", fmt.Errorf("unknown service %q; there are %s", name, strings.Join(serviceNames, ", "))
	}
	for _, s := range d.sides() {
		s.services[name].broken.Store(broken)
	}
	if broken {
		return fmt.Sprintf("The %s service now fails every request, in both shops.", name), nil
	}
	return fmt.Sprintf("The %s service works again.", name), nil
}

// changePrice does as a shop's back office would: it writes the price, and publishes the event.
func (d *demo) changePrice(ctx context.Context, amount string) (string, error) {
	price := cents(d.with.featured().price.Load()) - 500
	if price <= 0 {
		price += 5000
	}
	if amount != "" {
		value, err := strconv.ParseFloat(amount, 64)
		if valid := err == nil && value >= 0.01 && value <= 1e6; !valid {
			return "", fmt.Errorf("%q is not a price; write one from 0.01 to 1000000, such as 19.90", amount)
		}
		price = cents(math.Round(value * 100))
	}
	for _, s := range d.sides() {
		s.featured().price.Store(int64(price))
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := d.gateway.client.Publish(ctx, "price.changed", map[string]any{"sku": featured, "price": price}); err != nil {
		return "", fmt.Errorf("the price is %s, but price.changed was not published: %w", price, err)
	}
	return fmt.Sprintf("The price is now %s, and price.changed purges weir's copy.", price), nil
}

// state says how the controls stand.
func (d *demo) state() string {
	words := []string{"quiet"}
	if d.sale.Load() {
		words[0] = "flash sale"
	}
	for _, name := range serviceNames {
		if d.with.services[name].broken.Load() {
			words = append(words, name+" broken")
		}
	}
	return strings.Join(words, ", ")
}
