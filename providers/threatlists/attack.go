package threatlists

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/agentpay/agentpay/capabilities/threat"
)

var citation = regexp.MustCompile(`\s*\(Citation: [^)]*\)`)

type attackObject struct {
	Type, ID, Name, Description, Modified string
	Aliases                               []string
	Revoked                               bool
	Deprecated                            bool   `json:"x_mitre_deprecated"`
	Relation                              string `json:"relationship_type"`
	From                                  string `json:"source_ref"`
	To                                    string `json:"target_ref"`
	References                            []struct {
		Source string `json:"source_name"`
		ID     string `json:"external_id"`
	} `json:"external_references"`
}

func (o attackObject) number() string {
	for _, reference := range o.References {
		if strings.HasPrefix(reference.Source, "mitre-") && reference.ID != "" {
			return reference.ID
		}
	}
	return ""
}

// Actors reads an ATT&CK bundle of STIX 2.0 or 2.1. A revoked group's name leads to the group that replaced it.
func Actors(text io.Reader) (threat.List, error) {
	var bundle struct{ Objects []attackObject }
	if err := readJSON(text, &bundle); err != nil {
		return threat.List{}, err
	}
	list := threat.List{Entries: map[string]any{}}
	objects, actors := map[string]attackObject{}, map[string]*threat.Actor{}
	var live []string
	for _, each := range bundle.Objects {
		if objects[each.ID] = each; each.Type == "intrusion-set" && !each.Revoked && !each.Deprecated {
			actors[each.ID] = &threat.Actor{Name: each.Name, GroupID: each.number(), Aliases: each.Aliases, Description: citation.ReplaceAllString(each.Description, "")}
			live = append(live, each.ID)
		}
		if modified := threat.ReadTime(each.Modified); modified.After(list.Published) {
			list.Published = modified
		}
	}
	formerNames := map[string][]string{}
	for _, link := range bundle.Objects {
		if link.Relation == "revoked-by" {
			formerNames[link.To] = append(formerNames[link.To], objects[link.From].Name, objects[link.From].number())
		}
		if actor, used := actors[link.From], objects[link.To]; actor != nil && link.Relation == "uses" && !cmp.Or(link.Revoked, link.Deprecated, used.Revoked, used.Deprecated) {
			addUse(actor, used)
		}
	}
	for _, namesOf := range []func(id string) []string{
		func(id string) []string { return []string{actors[id].Name, actors[id].GroupID} },
		func(id string) []string { return actors[id].Aliases },
		func(id string) []string { return formerNames[id] },
	} {
		for _, id := range live {
			for _, name := range namesOf(id) {
				if same, _ := list.Entries[threat.ActorKey(name)].([]*threat.Actor); threat.ActorKey(name) != "" && !slices.Contains(same, actors[id]) {
					list.Entries[threat.ActorKey(name)] = append(same, actors[id])
				}
			}
		}
	}
	for _, actor := range actors {
		slices.SortFunc(actor.Techniques, func(a, b threat.Technique) int { return cmp.Compare(a.ID, b.ID) })
		slices.SortFunc(actor.Software, func(a, b threat.Software) int { return cmp.Compare(a.Name, b.Name) })
		actor.Techniques, actor.Software = slices.Compact(actor.Techniques), slices.Compact(actor.Software)
	}
	return list, nil
}

func addUse(actor *threat.Actor, used attackObject) {
	switch used.Type {
	case "attack-pattern":
		actor.Techniques = append(actor.Techniques, threat.Technique{ID: used.number(), Name: used.Name})
	case "malware", "tool":
		actor.Software = append(actor.Software, threat.Software{Name: used.Name, Type: used.Type})
	}
}
