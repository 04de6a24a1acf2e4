package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

const storedVersion = 1

type storedCatalog struct {
	Version int `json:"version"`
	settings
	Tables   []*Table    `json:"tables"`
	Gone     []goneTable `json:"gone,omitempty"`
	Programs []*program  `json:"programs,omitempty"`
}

// MarshalJSON gives equal catalogs equal bytes.
func (c *Catalog) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedCatalog{
		storedVersion, c.settings, c.indexed().sorted,
		sortedValues(c.gone, Name.compare), sortedValues(c.programs, programID.compare),
	})
}

// UnmarshalJSON fills a new Catalog with what MarshalJSON wrote.
func (c *Catalog) UnmarshalJSON(data []byte) error {
	stored := storedCatalog{settings: emptyContents().settings}
	if err := json.Unmarshal(data, &stored); err != nil {
		return fmt.Errorf("read stored layouts: %w", err)
	}
	if stored.Version != storedVersion {
		return fmt.Errorf("the stored layouts have version %d and this release reads version %d; run the release that wrote them", stored.Version, storedVersion)
	}
	if stored.Databases == nil || slices.Contains(stored.Tables, nil) || slices.Contains(stored.Programs, nil) ||
		slices.ContainsFunc(stored.Gone, func(g goneTable) bool { return g.Table == nil }) {
		return errors.New("read stored layouts: an entry is null")
	}
	c.contents = emptyContents()
	c.settings = stored.settings
	for _, t := range stored.Tables {
		c.tables[t.Name] = t
	}
	for _, g := range stored.Gone {
		c.gone[g.Table.Name] = g
	}
	for _, p := range stored.Programs {
		c.programs[p.programID] = p
	}
	return nil
}
