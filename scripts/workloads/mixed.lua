-- Calls, tables, strings and errors, in about the proportions of an ordinary script.
local rounds = tonumber(arg[1])
local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end

local words, state, caught = {}, 1, 0
for index = 1, rounds do
    state = (state * 1103515245 + 12345) % 2147483648
    words[index] = string.format("%x-%d", state, fibonacci(index % 10))
    if index % 50 == 0 and not pcall(error, words[index]) then caught = caught + 1 end
end
table.sort(words)
local joined, replaced = table.concat(words, " "):gsub("%-1 ", "+ ")
print(#joined, replaced, caught, words[1], words[#words], math.sin(rounds))
