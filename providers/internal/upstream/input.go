package upstream

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/agentpay/agentpay/capabilities/video"
)

// VideoInput returns the fields that a model is sent: the defaults, with the operator's over them. A null removes
// a field, and in a string the request's values replace their placeholders.
func VideoInput(request video.Request, defaults, operators map[string]any) map[string]any {
	ratio, resolution := "", ""
	var width, height int64
	if _, err := fmt.Sscanf(request.Size, "%dx%d", &width, &height); err == nil && width > 0 && height > 0 {
		ratio, resolution = nearestRatio(width, height), fmt.Sprintf("%dp", min(width, height))
	}
	fill := strings.NewReplacer("{duration}", strconv.Itoa(request.Duration), "{size}", request.Size, "{aspect_ratio}", ratio, "{resolution}", resolution)
	input := maps.Clone(defaults)
	maps.Copy(input, operators)
	for name, value := range input {
		if text, isText := value.(string); text == "{seconds}" {
			input[name] = request.Duration
		} else if isText {
			input[name] = fill.Replace(text)
		}
	}
	maps.DeleteFunc(input, func(_ string, value any) bool { return value == nil || value == "" })
	input["prompt"] = request.Prompt
	return input
}

// nearestRatio names the usual shape that a size stands for: 854x480 is 16:9.
func nearestRatio(width, height int64) string {
	distance := func(shape [2]float64) float64 {
		return math.Abs(math.Log(float64(width) / float64(height) * shape[1] / shape[0]))
	}
	nearest := slices.MinFunc([][2]float64{{16, 9}, {9, 16}, {1, 1}, {4, 3}, {3, 4}, {3, 2}, {2, 3}, {21, 9}},
		func(a, b [2]float64) int { return cmp.Compare(distance(a), distance(b)) })
	return fmt.Sprintf("%v:%v", nearest[0], nearest[1])
}
