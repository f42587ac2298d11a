//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"hash/maphash"
	"slices"
	"strconv"
	"time"
)

// This file works out, naively, the results that the journeys' queries must give.

const (
	gapMillis      = 30 * 60 * 1000
	lookbackMillis = 30 * 60 * 1000
	rememberMillis = 30 * 24 * 60 * 60 * 1000
)

var (
	funnelSteps = []string{"view", "add_to_cart", "checkout", "purchase"}
	digestSeed  = maphash.MakeSeed()
)

// journeyClick is what the model keeps of an event.
type journeyClick struct {
	millis    int64
	eventType string
	user      int // 0 unless the user is logged in
	product   int // 0 for none
	cents     int64
	mobile    bool
}

// clicksByKey holds each key's clicks in order of time.
type clicksByKey map[string][]journeyClick

// visitResult is a session of any of the queries. The members that a query lacks are 0.
type visitResult struct {
	Who                          string
	Events, Cents, Worth, Mobile int64

	level      int
	stepMillis int64 // the sum of the funnel's times
}

// digest stands for a set of results, in any order.
type digest struct {
	sessions int
	hashes   uint64 // their sum
}

func (d *digest) add(result visitResult) {
	d.sessions++
	d.hashes += maphash.Comparable(digestSeed, result)
}

// addJSON adds a result that the binary gave.
func (d *digest) addJSON(text []byte) error {
	var row struct {
		visitResult
		Steps struct {
			Level int
			Times []time.Time
		}
	}
	if err := json.Unmarshal(text, &row); err != nil {
		return err
	}

	row.level = row.Steps.Level
	for _, at := range row.Steps.Times {
		row.stepMillis += at.UnixMilli()
	}
	d.add(row.visitResult)
	return nil
}

func clicksByDevice(stream journeyStream) clicksByKey {
	devices := clicksByKey{}
	for e := range stream.all {
		click := journeyClick{
			millis:    e.Time.UnixMilli(),
			eventType: e.Type,
			product:   e.Product,
			cents:     e.Cents,
			mobile:    e.Mobile,
		}
		if e.LoggedIn {
			click.user = e.User
		}
		devices[string(e.Key)] = append(devices[string(e.Key)], click)
	}
	devices.sort()
	return devices
}

func (c clicksByKey) sort() {
	for _, clicks := range c {
		slices.SortStableFunc(clicks, func(a, b journeyClick) int { return cmp.Compare(a.millis, b.millis) })
	}
}

// stitch gives each device's clicks to their persons.
func (c clicksByKey) stitch() clicksByKey {
	persons := clicksByKey{}
	for device, clicks := range c {
		for i, click := range clicks {
			person := "device:" + device
			if user := linkedUser(clicks, i); user != 0 {
				person = "user:u" + strconv.Itoa(user)
			}
			persons[person] = append(persons[person], click)
		}
	}
	persons.sort()
	return persons
}

// linkedUser returns the user of the nearest identified click that no logout parts from the given one, or 0.
func linkedUser(clicks []journeyClick, index int) (user int) {
	own := clicks[index]
	if own.user != 0 {
		return own.user
	}

	reach := int64(lookbackMillis) // how much later a click may be, and still win
	for i := index - 1; i >= 0 && clicks[i].eventType != "logout" && user == 0; i-- {
		distance := own.millis - clicks[i].millis
		if clicks[i].user != 0 && distance <= rememberMillis {
			user = clicks[i].user
			reach = min(reach, distance-1)
		}
	}
	for i := index + 1; i < len(clicks) && clicks[i-1].eventType != "logout"; i++ {
		if clicks[i].user != 0 && clicks[i].millis-own.millis <= reach {
			return clicks[i].user
		}
	}
	return user
}

// sessions cuts the clicks into sessions. The function extra adds a click to the members that only one query has.
func (c clicksByKey) sessions(extra func(*visitResult, journeyClick)) (all digest) {
	for key, clicks := range c {
		result := visitResult{Who: key}
		for i, click := range clicks {
			result.Events++
			result.Cents += click.cents
			extra(&result, click)
			if i+1 == len(clicks) || clicks[i+1].millis-click.millis >= gapMillis {
				all.add(result)
				result = visitResult{Who: key}
			}
		}
	}
	return all
}

func addNothing(*visitResult, journeyClick) {}

func addStep(result *visitResult, click journeyClick) {
	if result.level < len(funnelSteps) && click.eventType == funnelSteps[result.level] {
		result.level++
		result.stepMillis += click.millis
	}
}

func addPrice(result *visitResult, click journeyClick) {
	if click.product != 0 {
		result.Worth += priceOf(click.product)
	}
}

func addMobile(result *visitResult, click journeyClick) {
	if click.mobile {
		result.Mobile++
	}
}
