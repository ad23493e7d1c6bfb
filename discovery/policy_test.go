package discovery

import (
	"reflect"
	"testing"
)

// A field added to Policy and forgotten in Or would silently ignore the defaults section.
func TestOrCoversEveryField(t *testing.T) {
	var first, second Policy
	fill(reflect.ValueOf(&first).Elem(), 1)
	fill(reflect.ValueOf(&second).Elem(), 2)
	if got := first.Or(second); got != first {
		t.Errorf("the fallback won: %+v", got)
	}
	if got := (Policy{}).Or(second); got != second {
		t.Errorf("the fallback was lost: %+v", got)
	}
}

func fill(v reflect.Value, seed int64) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), seed)
		}
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case reflect.String:
		v.SetString(string(rune('a' + seed)))
	default:
		v.SetInt(seed)
	}
}
