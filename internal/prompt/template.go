package prompt

// Template is a model family's prompt format. Its strings are markup: the control tokens that they
// spell are recognized.
type Template struct {
	Name string

	// The control tokens that start a prompt, end an answer, and hold the place of image features.
	// StartToken may be empty.
	StartToken, EndToken, ImageToken string
	// OtherTokens are control tokens of the markup that the tokenizer is checked for.
	OtherTokens []string

	// DefaultSystem is the system prompt of a conversation that brings none.
	DefaultSystem string

	// An answer is followed by EndToken and then by Assistant.Close. Assistant.Open is the
	// generation prompt, so the space after it belongs to the answer.
	System, User, Assistant Turn

	// ImagesFirst moves a turn's images, but not its close-ups, before its text, whose parts are then joined by spaces.
	ImagesFirst bool

	// Image is the markup around an image's global view.
	Image Frame
	// Object is the markup around a close-up.
	Object Frame
	// Tiling is the markup of the tiles that come before it, for a family that splits images.
	Tiling *Tiling
}

// Turn is the markup of one role's messages.
type Turn struct {
	Open      string
	TextLead  string // after Open, when the message starts with text
	ImageLead string // after Open, when it starts with an image
	Close     string
}

// Frame is the markup before and after a run of image tokens.
type Frame struct{ Open, Close string }

// Tiling is the markup of a split image.
type Tiling struct {
	TileFormat string // before each tile; takes its row and column, counted from 1
	RowEnd     string
	GridEnd    string
}

// VicunaV1 is the format that LLaVA-1.5 was trained on:
//
//	<s>A chat between ... USER: <image>\nquestion ASSISTANT: answer</s>USER: ...
var VicunaV1 = Template{
	Name:       "vicuna_v1",
	StartToken: "<s>",
	EndToken:   "</s>",
	ImageToken: "<image>",
	DefaultSystem: "A chat between a curious user and an artificial intelligence assistant. " +
		"The assistant gives helpful, detailed, and polite answers to the user's questions.",
	System:      Turn{Close: " "},
	User:        Turn{Open: "USER:", TextLead: " ", ImageLead: " ", Close: " "},
	Assistant:   Turn{Open: "ASSISTANT:", TextLead: " "},
	ImagesFirst: true,
	Image:       Frame{Close: "\n"},
}

// SmolVLM is the format of SmolVLM's chat template and of Idefics3Processor:
//
//	<|im_start|>User:<image>question<end_of_utterance>\nAssistant: answer<end_of_utterance>\n...
var SmolVLM = Template{
	Name:       "smolvlm",
	StartToken: "<|im_start|>",
	EndToken:   "<end_of_utterance>",
	ImageToken: "<image>",
	System:     Turn{Open: "System:", TextLead: " ", Close: "<end_of_utterance>\n"},
	User:       Turn{Open: "User:", TextLead: " ", Close: "<end_of_utterance>\n"},
	Assistant:  Turn{Open: "Assistant:", TextLead: " ", Close: "\n"},
	Image:      Frame{Open: "<fake_token_around_image><global-img>", Close: "<fake_token_around_image>"},
	Object:     Frame{Open: "<fake_token_around_image><global-img>", Close: "<fake_token_around_image>"},
	Tiling:     &Tiling{TileFormat: "<fake_token_around_image><row_%d_col_%d>", RowEnd: "\n", GridEnd: "\n"},
}

// Mistral is the format of LLaVA-NeXT on Mistral:
//
//	<s>[INST] <image>\nquestion [/INST] answer</s>[INST] ...
var Mistral = Template{
	Name:        "mistral_instruct",
	StartToken:  "<s>",
	EndToken:    "</s>",
	ImageToken:  "<image>",
	System:      Turn{Open: "<<SYS>>\n", Close: "\n<</SYS>>\n\n"},
	User:        Turn{Open: "[INST]", TextLead: " ", ImageLead: " ", Close: " [/INST]"},
	Assistant:   Turn{TextLead: " "},
	ImagesFirst: true,
	Image:       Frame{Close: "\n"},
}

// Qwen is the format of Qwen2.5-VL's chat template.
var Qwen = chatML("qwen2_5_vl", "You are a helpful assistant.", "<|vision_start|>", "<|image_pad|>", "<|vision_end|>", "")

// InternVL is the format of InternVL's chat template in transformers.
var InternVL = chatML("internvl", "", "<img>", "<IMG_CONTEXT>", "</img>", "\n")

// chatML returns a format like this:
//
//	<|im_start|>user\n<image>question<|im_end|>\n<|im_start|>assistant\nanswer<|im_end|>\n...
func chatML(name, system, openImage, image, closeImage, afterImage string) Template {
	const start, end = "<|im_start|>", "<|im_end|>"
	return Template{
		Name: name, DefaultSystem: system,
		EndToken: end, ImageToken: image, OtherTokens: []string{start, openImage, closeImage},
		System:    Turn{Open: start + "system\n", Close: end + "\n"},
		User:      Turn{Open: start + "user\n", Close: end + "\n"},
		Assistant: Turn{Open: start + "assistant\n", Close: "\n"},
		Image:     Frame{openImage, closeImage + afterImage},
		Object:    Frame{openImage, closeImage},
	}
}
