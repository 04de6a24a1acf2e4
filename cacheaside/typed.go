package cacheaside

import (
	"context"
	"encoding/json"
	"fmt"
)

// Typed is a view of a [Cache] whose values are of type T.
type Typed[T any] struct {
	Cache *Cache
	// Encode turns a loaded value into the bytes to cache.
	Encode func(T) ([]byte, error)
	// Decode is its inverse. It is also given the values of Options.Fallback.
	Decode func([]byte) (T, error)
}

// JSON returns a view of c that stores values as JSON.
func JSON[T any](c *Cache) Typed[T] {
	return Typed[T]{
		Cache:  c,
		Encode: func(value T) ([]byte, error) { return json.Marshal(value) },
		Decode: func(data []byte) (value T, err error) {
			err = json.Unmarshal(data, &value)
			return value, err
		},
	}
}

// Get is [Cache.Get] for a T. Every caller decodes a value of its own.
func (t Typed[T]) Get(ctx context.Context, key string, load func(context.Context) (T, error)) (T, error) {
	data, err := t.Cache.Get(ctx, key, func(ctx context.Context) ([]byte, error) {
		value, err := load(ctx)
		if err != nil {
			return nil, err
		}
		return t.encode(value)
	})
	if err != nil {
		var none T
		return none, err
	}
	return t.decode(data)
}

// GetMany is [Cache.GetMany] for values of type T.
func (t Typed[T]) GetMany(ctx context.Context, keys []string, load func(context.Context, []string) (map[string]T, error)) (map[string]T, error) {
	encoded, firstErr := t.Cache.GetMany(ctx, keys, t.Loader(load))
	values := make(map[string]T, len(encoded))
	for key, data := range encoded {
		if value, err := t.decode(data); err == nil {
			values[key] = value
		} else if firstErr == nil {
			firstErr = err
		}
	}
	return values, firstErr
}

// Loader adapts a typed batch loader for use in a [Warming].
func (t Typed[T]) Loader(load func(context.Context, []string) (map[string]T, error)) BatchLoader {
	return func(ctx context.Context, keys []string) (map[string][]byte, error) {
		values, err := load(ctx, keys)
		if err != nil {
			return nil, err
		}
		encoded := make(map[string][]byte, len(values))
		for key, value := range values {
			if encoded[key], err = t.encode(value); err != nil {
				return nil, err
			}
		}
		return encoded, nil
	}
}

func (t Typed[T]) encode(value T) ([]byte, error) {
	data, err := t.Encode(value)
	if err != nil {
		return nil, fmt.Errorf("cacheaside: encode %T: %w", value, err)
	}
	return data, nil
}

func (t Typed[T]) decode(data []byte) (T, error) {
	value, err := t.Decode(data)
	if err != nil {
		return value, fmt.Errorf("cacheaside: decode %T: %w", value, err)
	}
	return value, nil
}
