-- Routes for memcached's proxy that keep two copies of each item. FIRST and SECOND list each copy's
-- nodes as host:port, with commas between them. A command succeeds while either copy answers.

local function pool_of(variable)
    local backends = {}
    for host, port in os.getenv(variable):gmatch("([^,%s]+):(%d+)") do
        table.insert(backends, mcp.backend(host .. ":" .. port, host, tonumber(port)))
    end
    return mcp.pool(backends)
end

function mcp_config_pools()
    mcp.backend_connect_timeout(0.5)
    mcp.backend_read_timeout(0.5)
    return {pool_of("FIRST"), pool_of("SECOND")}
end

local REFUSALS = {
    [mcp.MCMC_CODE_END] = true,
    [mcp.MCMC_CODE_NOT_FOUND] = true,
    [mcp.MCMC_CODE_NOT_STORED] = true,
    [mcp.MCMC_CODE_EXISTS] = true,
}

local function has_worked(reply)
    return reply:ok() and not REFUSALS[reply:code()]
end

-- A copy that has come back empty must not hide the other.
local function better_of(one, other)
    if has_worked(one) or (one:ok() and not has_worked(other)) then return one end
    return other
end

local function read(context, copies, request)
    local reply = context:enqueue_and_wait(request, copies[1])
    if has_worked(reply) then return reply end
    return better_of(reply, context:enqueue_and_wait(request, copies[2]))
end

local function write(context, copies, request)
    context:enqueue(request, {copies[1], copies[2]})
    context:wait_cond(2, mcp.WAIT_ANY)
    return better_of(context:res_any(copies[1]), context:res_any(copies[2]))
end

local function is_add(request)
    if request:command() ~= mcp.CMD_MS then return request:command() == mcp.CMD_ADD end
    local _, mode = request:flag_token("M")
    return mode == "E" or mode == "e"
end

local function is_classic(request)
    return request:command() == mcp.CMD_ADD or request:command() == mcp.CMD_CAS
end

local function about_key(command, request)
    local flag = not is_classic(request) and request:has_flag("b") and " b" or ""
    return mcp.request(("%s %s%s\r\n"):format(command, request:key(), flag))
end

-- The copies have CAS values of their own, and may disagree on whether a key exists. So one of them
-- decides, and the other is told the outcome. If the second has the key, it must refuse an add.
local function decide(context, copies, request)
    local is_taken = is_add(request)
        and has_worked(context:enqueue_and_wait(about_key("mg", request), copies[6]))
    local judge = is_taken and 2 or 1
    local reply = context:enqueue_and_wait(request, copies[judge])
    if not reply:ok() or reply:code() == mcp.MCMC_CODE_NOT_FOUND then
        judge = 3 - judge
        reply = better_of(reply, context:enqueue_and_wait(request, copies[judge]))
    end
    if not has_worked(reply) then return reply end
    local other = copies[5 - judge]
    if is_classic(request) then
        local line = ("set %s\r\n"):format(request:raw_line():match("^%S+ +(%S+ +%S+ +%S+ +%d+)"))
        context:enqueue_and_wait(mcp.request(line, request), other)
    else
        context:enqueue_and_wait(about_key("md", request), other)
    end
    return reply
end

local function meta(context, copies, request)
    if request:command() == mcp.CMD_MG and not request:has_flag("T") then
        return read(context, copies, request)
    end
    return ((request:has_flag("C") or is_add(request)) and decide or write)(context, copies, request)
end

function mcp_config_routes(pools)
    local function attach(route, ...)
        local generator = mcp.funcgen_new()
        local copies = {}
        -- A handle takes one request, so each copy has two more, for an outcome and a question.
        for number = 1, 6 do copies[number] = generator:new_handle(pools[2 - number % 2]) end
        generator:ready({f = function(context)
            return function(request) return route(context, copies, request) end
        end})
        for _, command in ipairs({...}) do mcp.attach(command, generator) end
    end
    attach(write, mcp.CMD_ANY_STORAGE)
    attach(read, mcp.CMD_GET, mcp.CMD_GETS)
    attach(decide, mcp.CMD_ADD, mcp.CMD_CAS)
    attach(meta, mcp.CMD_MG, mcp.CMD_MS, mcp.CMD_MD, mcp.CMD_MA)
end
