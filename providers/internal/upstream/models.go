package upstream

import (
	"context"
	"fmt"
	"slices"
)

// Model is an entry in an OpenAI-shaped list of models. Only OpenRouter's videos have more than an id.
type Model struct {
	ID        string   `json:"id"`
	Durations []int    `json:"supported_durations"`
	Sizes     []string `json:"supported_sizes"`
}

// Models is such a list.
type Models []Model

// ListModels reads a list.
func ListModels(ctx context.Context, server Server, path string) (Models, error) {
	var list struct {
		Data Models `json:"data"`
	}
	_, err := server.Exchange(ctx, Request{Path: path}, &list)
	return list.Data, err
}

// Find returns a model, or an error for the operator. Ollama and Gemini list names in a longer form than they take.
func (m Models) Find(id string) (Model, error) {
	at := slices.IndexFunc(m, func(model Model) bool { return slices.Contains([]string{id, id + ":latest", "models/" + id}, model.ID) })
	if at < 0 {
		return Model{}, fmt.Errorf("the server does not list the model %q: correct its id, or remove it", id)
	}
	return m[at], nil
}

// Check reports the first id that is not listed.
func (m Models) Check(ids []string) error {
	for _, id := range ids {
		if _, err := m.Find(id); err != nil {
			return err
		}
	}
	return nil
}
