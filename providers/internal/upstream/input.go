package upstream

import (
	"fmt"
	"maps"
	"math/big"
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
		shape := big.NewRat(width, height)
		ratio, resolution = fmt.Sprintf("%s:%s", shape.Num(), shape.Denom()), fmt.Sprintf("%dp", min(width, height))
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
