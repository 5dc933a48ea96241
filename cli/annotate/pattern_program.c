/* regcomp() checks the syntax and knows what a bracket means, so this sees only the structure. */
#include "pattern_program.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/util.h"

#define NO_LIMIT (-1)

struct compiler {
	const char *at;
	struct pattern_program *program;
	const char *problem;
	int depth;
};

static void compile_choices(struct compiler *compiler);

static void insert(struct compiler *compiler, int index, const struct pattern_step *steps,
		   int count)
{
	struct pattern_program *program = compiler->program;

	if (program->count + count > PATTERN_MAX_STEPS)
		compiler->problem = "it is too long, or repeats too often";
	if (compiler->problem)
		return;
	memmove(&program->steps[index + count], &program->steps[index],
		(size_t)(program->count - index) * sizeof(*steps));
	memcpy(&program->steps[index], steps, (size_t)count * sizeof(*steps));
	program->count += count;
}

static void append(struct compiler *compiler, struct pattern_step step)
{
	insert(compiler, compiler->program->count, &step, 1);
}

/* Where the expression for one byte ends: a letter, an escape or a bracket. */
static const char *find_byte_end(const char *at)
{
	if (*at != '[')
		return at + 1 + (*at == '\\');
	at += 1 + (at[1] == '^');
	do {
		if (*at == '[' && strchr(":.=", at[1]))
			at = strstr(at + 2, (char[]){ at[1], ']', '\0' }) + 1;
	} while (*++at != ']');
	return at + 1;
}

static void compile_byte(struct compiler *compiler)
{
	const char *end = find_byte_end(compiler->at);
	char *text = strndup(compiler->at, (size_t)(end - compiler->at));
	struct pattern_step step = { .kind = STEP_BYTE };
	regex_t expression;

	compiler->at = end;
	if (!text || regcomp(&expression, strcmp(text, "\\d") ? text : "[0-9]", REG_EXTENDED)) {
		compiler->problem = "back-references are not supported";
	} else {
		for (int byte = 0; byte < 256; byte++)
			step.bytes[byte] = !regexec(&expression, (char[]){ (char)byte, '\0' }, 1,
						    &(regmatch_t){ 0, 1 }, REG_STARTEND);
		regfree(&expression);
		append(compiler, step);
	}
	free(text);
}

static void compile_group(struct compiler *compiler)
{
	bool is_first = !compiler->program->has_group;

	compiler->program->has_group = true;
	compiler->at++;
	compiler->depth++;
	if (is_first)
		append(compiler, (struct pattern_step){ .kind = STEP_OPEN });
	compile_choices(compiler);
	if (is_first)
		append(compiler, (struct pattern_step){ .kind = STEP_CLOSE });
	compiler->depth--;
	compiler->at += *compiler->at == ')';
}

static void compile_item(struct compiler *compiler)
{
	const char *at = compiler->at;
	bool is_escape = *at == '\\';

	if (*at == '(') {
		compile_group(compiler);
	} else if (strchr(is_escape ? "bB<>" : "^$", at[is_escape])) {
		append(compiler,
		       (struct pattern_step){ .kind = STEP_ANCHOR, .anchor = at[is_escape] });
		compiler->at += 1 + is_escape;
	} else {
		compile_byte(compiler);
	}
}

static void read_repeat(struct compiler *compiler, long *least, long *most)
{
	char sign = *compiler->at++, *end;

	*least = sign == '+';
	*most = sign == '?' ? 1 : NO_LIMIT;
	if (sign != '{')
		return;
	*least = strtol(compiler->at, &end, 10);
	if (*end != ',')
		*most = *least;
	else if (*++end != '}')
		*most = strtol(end, &end, 10);
	compiler->at = end + (*end == '}');
}

/* Replaces the steps from @first on with as many copies as the repeat needs. */
static void compile_repeat(struct compiler *compiler, int first)
{
	static struct pattern_step item[PATTERN_MAX_STEPS];
	struct pattern_program *program = compiler->program;
	int size = program->count - first;
	long least, most;

	read_repeat(compiler, &least, &most);
	memcpy(item, &program->steps[first], (size_t)size * sizeof(*item));
	program->count = first;
	for (long i = 0; i < (most == NO_LIMIT ? least + 1 : most); i++) {
		if (i >= least)
			append(compiler,
			       (struct pattern_step){ .kind = STEP_FORK,
						      .distance = size + 1 + (most == NO_LIMIT) });
		insert(compiler, program->count, item, size);
	}
	if (most == NO_LIMIT)
		append(compiler, (struct pattern_step){ .kind = STEP_JUMP, .distance = -size - 1 });
}

static void compile_choices(struct compiler *compiler)
{
	struct pattern_program *program = compiler->program;
	int first = program->count, item = first, jump;

	while (!compiler->problem && *compiler->at && *compiler->at != '|' &&
	       !(*compiler->at == ')' && compiler->depth)) {
		if (strchr("*+?{", *compiler->at)) {
			compile_repeat(compiler, item);
		} else {
			item = program->count;
			compile_item(compiler);
		}
	}
	if (compiler->problem || *compiler->at != '|')
		return;
	compiler->at++;
	insert(compiler, first,
	       &(struct pattern_step){ .kind = STEP_FORK, .distance = program->count - first + 2 },
	       1);
	jump = program->count;
	append(compiler, (struct pattern_step){ .kind = STEP_JUMP });
	compile_choices(compiler);
	if (!compiler->problem)
		program->steps[jump].distance = program->count - jump;
}

const char *pattern_program_compile(const char *expression, struct pattern_program *out)
{
	static char message[128];
	struct compiler compiler = { .at = expression, .program = out };
	regex_t checked;
	int r;

	if (strlen(expression) > PATTERN_MAX_STEPS)
		return "it is too long";
	r = regcomp(&checked, expression, REG_EXTENDED);
	if (r) {
		regerror(r, &checked, message, sizeof(message));
		return message;
	}
	regfree(&checked);
	out->count = 0;
	out->has_group = false;
	compile_choices(&compiler);
	append(&compiler, (struct pattern_step){ .kind = STEP_MATCH });
	return compiler.problem;
}
