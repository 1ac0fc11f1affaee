package api

import (
	"bytes"

	"github.com/labstack/echo/v4"

	"github.com/agentpay/agentpay/app/account"
	"github.com/agentpay/agentpay/app/internal/wire"
	"github.com/agentpay/agentpay/internal/strictjson"
)

// Clients send provider and kind to the catalogue, and the contract has it ignore them.
var (
	discoverSchema = strictjson.MustCompile(`{
		"type": "object",
		"additionalProperties": false,
		"properties": {
			"query": {"type": ["string", "null"]},
			"category": {"type": ["string", "null"]},
			"p": {"type": "integer", "minimum": 1, "maximum": 1000000000},
			"page_size": {"type": "integer", "minimum": 1, "maximum": 100},
			"provider": true,
			"kind": true
		}
	}`)
	inspectSchema = strictjson.MustCompile(`{
		"type": "object",
		"additionalProperties": false,
		"required": ["endpoint"],
		"properties": {"endpoint": {"type": "string", "minLength": 1, "description": "An id from GET /agent/v1/catalog."}}
	}`)
)

func (d door) catalog(c echo.Context, key account.Key) error {
	query, asked, err := readQuery(c, "q", "category", "provider", "kind")
	if err != nil {
		return err
	}
	return d.search(c, key, query.Get("q"), query.Get("category"), asked)
}

func (d door) discover(c echo.Context, key account.Key) error {
	body, err := d.ReadBody(c)
	if err != nil {
		return err
	}
	asked := struct {
		Query    string `json:"query"`
		Category string `json:"category"`
		page
	}{page: firstPage}
	if len(bytes.TrimSpace(body)) > 0 {
		if err := d.Decode(body, discoverSchema, &asked); err != nil {
			return err
		}
	}
	return d.search(c, key, asked.Query, asked.Category, asked.page)
}

func (d door) search(c echo.Context, key account.Key, query, category string, asked page) error {
	found, err := d.Catalog.For(key.AccountID).Search(query, category)
	if err != nil {
		return err
	}
	resting, err := d.Invocations.Resting(c.Request().Context())
	for i := range found {
		found[i] = found[i].Given(resting)
	}
	return wire.AnswerOK(c, cut(found, asked), err)
}

func (d door) endpoint(c echo.Context, key account.Key) error {
	return d.describe(c, key, c.Param("id"))
}

func (d door) inspect(c echo.Context, key account.Key) error {
	body, err := d.ReadBody(c)
	if err != nil {
		return err
	}
	var asked struct {
		Endpoint string `json:"endpoint"`
	}
	if err := d.Decode(body, inspectSchema, &asked); err != nil {
		return err
	}
	return d.describe(c, key, asked.Endpoint)
}

func (d door) describe(c echo.Context, key account.Key, id string) error {
	entry, err := d.Catalog.For(key.AccountID).Find(id)
	if err != nil {
		return err
	}
	resting, err := d.Invocations.Resting(c.Request().Context())
	return wire.AnswerOK(c, entry.Description.Given(resting), err)
}

func (d door) models(c echo.Context, _ account.Key) error {
	query, asked, err := readQuery(c, "kind")
	if err != nil {
		return err
	}
	models, err := d.Catalog.Models(query.Get("kind"))
	return wire.AnswerOK(c, cut(models, asked), err)
}

func (d door) builtTools(c echo.Context, key account.Key) error {
	_, asked, err := readQuery(c)
	if err != nil {
		return err
	}
	tools, err := d.Commissions.List(c.Request().Context(), key.AccountID)
	return wire.AnswerOK(c, cut(tools, asked), err)
}
