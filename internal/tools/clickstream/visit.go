package clickstream

// action is what a visitor does next.
type action uint8

const (
	arrive action = iota
	browse
	addToCart
	switchDevice // opens the cart on the person's other device, before logging in there
	logIn
	checkOut
	purchase
	logOut
	leave // makes no event
)

// eventTypes has the member type of each action's event.
var eventTypes = [...]string{
	arrive:       "view",
	browse:       "view",
	addToCart:    "add_to_cart",
	switchDevice: "view",
	logIn:        "login",
	checkOut:     "checkout",
	purchase:     "purchase",
	logOut:       "logout",
}

// device is a browser with its own anonymous id.
type device struct {
	number uint32 // from 1; 0 for no device
	kind   deviceKind
}

// person is a shopper or a crawler.
type person struct {
	number int
	device device // the one in use
	spare  device // the other one, once the person has used two
}

// visit is a person's stay in the shop.
type visit struct {
	person
	next     action
	product  int // the number of the product last viewed, which is the one in the cart once hasCart is set
	hasCart  bool
	loggedIn bool
	switched bool // whether the visit has moved to another device
}

func (j *Journeys) chance(percent int) bool { return j.random.IntN(100) < percent }

func (j *Journeys) newDevice(kind deviceKind) device {
	j.devices++
	return device{number: j.devices, kind: kind}
}

func (j *Journeys) newVisitOn(d device) visit {
	j.people++
	return visit{person: person{number: j.people, device: d}}
}

// hasMetEveryone reports whether no new person may come.
func (j *Journeys) hasMetEveryone() bool { return j.options.People > 0 && j.people >= j.options.People }

// newVisit returns the visit of a person who comes back, or else of a new one.
func (j *Journeys) newVisit() visit {
	if j.hasMetEveryone() || j.options.People == 0 && len(j.away) > j.options.Visitors {
		returning := j.away[0]
		j.away = j.away[1:]
		return visit{person: returning}
	}

	switch percentile := j.random.IntN(100); {
	case percentile < 4:
		return j.newVisitOn(j.newDevice(crawler))
	case percentile < 60:
		return j.newVisitOn(j.newDevice(phone))
	default:
		return j.newVisitOn(j.newDevice(computer))
	}
}

// begin changes a visit as its next action requires, before that action's event is made.
func (j *Journeys) begin(v *visit) {
	switch v.next {
	case browse:
		v.product = 1 + j.random.IntN(j.options.SKUs)
	case addToCart:
		v.hasCart = true
	case logIn:
		v.loggedIn = true
	case switchDevice:
		other := v.spare
		if other.number == 0 && v.device.kind == phone {
			other = j.newDevice(computer)
		} else if other.number == 0 {
			other = j.newDevice(phone)
		}
		v.spare = v.device
		v.device = other
		v.loggedIn = false
		v.switched = true
	}
}

// advance chooses a visit's next action. If the visitor leaves, another visit takes the place.
func (j *Journeys) advance(v *visit) {
	done := v.next
	v.next = j.after(v)
	if v.next != leave {
		return
	}

	handsOver := done == logOut && j.chance(50) && !j.hasMetEveryone()
	comesBack := !handsOver && j.chance(30)
	if comesBack || j.options.People > 0 {
		j.away = append(j.away, v.person)
	}
	if handsOver {
		*v = j.newVisitOn(v.device) // Someone else takes the device over.
		return
	}
	*v = j.newVisit()
}

// after returns the action that follows the one that a visitor has just taken.
func (j *Journeys) after(v *visit) action {
	switch {
	case v.device.kind == crawler && j.chance(90):
		return browse
	case v.device.kind == crawler, v.next == logOut:
		return leave
	case v.next == purchase, v.next != switchDevice && j.chance(12):
		return j.farewell(v)
	case v.next == checkOut:
		return purchase
	case v.hasCart && !v.loggedIn:
		return logIn
	case v.hasCart && !v.switched && j.chance(40):
		return switchDevice
	case v.hasCart:
		return checkOut
	case v.next == browse && j.chance(30):
		return addToCart
	case !v.loggedIn && j.chance(10):
		return logIn
	default:
		return browse
	}
}

func (j *Journeys) farewell(v *visit) action {
	if v.loggedIn && j.chance(30) {
		return logOut
	}
	return leave
}
