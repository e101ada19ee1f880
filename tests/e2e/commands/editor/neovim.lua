-- This runs after the manual's lines. Its argument is the position encoding to offer.
local encoding = arg[1]
vim.lsp.config('stack', { capabilities = { general = { positionEncodings = { encoding } } } })
vim.cmd('filetype on')
vim.cmd.edit('stack.hcl')
local buffer = vim.api.nvim_get_current_buf()

local function wait(what, done)
  assert(vim.wait(120000, done), 'waited in vain for ' .. what)
end

local function text()
  return table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, true), '\n')
end

local function ask(method, pattern)
  assert(vim.fn.search(pattern, 'cw') > 0, 'no ' .. pattern)
  local params = vim.lsp.util.make_position_params(0, encoding)
  local _, reply = next(assert(vim.lsp.buf_request_sync(buffer, 'textDocument/' .. method, params, 120000)))
  return assert(reply.result, vim.inspect(reply))
end

wait('a diagnostic', function() return #vim.diagnostic.get(buffer) > 0 end)
assert(vim.lsp.get_clients()[1].offset_encoding == encoding)
local found = vim.diagnostic.get(buffer)[1]
local marked = vim.api.nvim_buf_get_text(buffer, found.lnum, found.col, found.end_lnum, found.end_col, {})
assert(marked[1] == 'var.nope', marked[1])

vim.api.nvim_buf_set_lines(buffer, -1, -1, true, { 'variable "nope" {', 'default="x"', '}' })
wait('it to be cleared', function() return #vim.diagnostic.get(buffer) == 0 end)
assert(ask('hover', 'name =').contents.value:find('What it is called.', 1, true))
assert(vim.endswith(ask('definition', 'name =').uri, '/module/main.tf'))

vim.api.nvim_buf_set_lines(buffer, -1, -1, true, { 'output "id" {', '  value = "🚀${terraform.net.outputs.i}' })
local items = ask('completion', 'outputs.\\zsi')
assert(#items == 1)
vim.lsp.util.apply_text_edits({ items[1].textEdit }, buffer, encoding)
vim.cmd([[$s/$/"\r}/]])

vim.fn.search('"\\zsnet', 'cw')
vim.lsp.buf.rename('vpc')
wait('the rename', function() return text():find('"🚀${terraform.vpc.outputs.id}"', 1, true) ~= nil end)
vim.lsp.buf.format({ timeout_ms = 120000 })
assert(text():find('\n  default = "x"\n', 1, true), text())
vim.cmd.write()

vim.fn.writefile({ 'variable "zone" {}' }, 'module/more.tf')
wait('the changed module', function() return #vim.diagnostic.get(buffer) == 1 end)
vim.fn.delete('module/more.tf')
print('all is well')
