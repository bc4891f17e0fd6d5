"use strict";Object.defineProperty(exports,Symbol.toStringTag,{value:`Module`});const e=require("./gate-B43F9yNm.js"),t=require("./page-D8Hu5fKk.js"),n=require("./junit-CEBI0bg2.js"),r=require("./prompt-coverage-CrFhTBVo.js"),i=`default-src 'none'; style-src ${t.t(t.n)}; base-uri 'none'; form-action 'none'`,a={guarded:`good`,unguarded:`bad`,untested:`open`};function o(e){return e.split("`").map((e,t)=>t%2?`<code>${n.t(e)}</code>`:n.t(e)).join(``)}function s(e,t=e){return`<span class="badge ${a[e]}">${r.n[e]} ${t}</span>`}function c(e,t){return t?`<div><div class="label">${e}</div><pre class="block">${n.t(t)}</pre></div>`:``}function l(t){let{ids:r,title:i,said:a}=t,[s,l]=e.c(t,600),d=r.slice(0,20).map(e=>`<code>replaygate suite show ${n.t(e)}</code>`);return r.length>d.length&&d.push(`and ${r.length-d.length} more`),`<div class="guard"><div><b>${o(i)}</b> <span class="quiet small">${n.t(u(t))}</span></div>
${c(`The user said`,a)}
<div class="outcomes">${c(`With the rule`,s)}${c(`Without it`,l)}</div>
<div class="toolbar small">${d.join(` `)}</div></div>`}function u({base:t,candidate:n}){let r=e.Gn({base:t,candidate:n})?e.zn:e.Bn;return`${r(n)} samples without the rule, ${r(t)} with it`}function d(t,i){let o=i.map((t,o)=>{let c=i[o-1];return(t.file===c?.file?``:`<div class="file"><code>${n.t(t.file)}</code></div>`)+(t.section&&t.section!==c?.section?`<h3>${n.t(t.section)}</h3>`:``)+function(t){let{status:i,file:o,line:c,tool:u,text:d,guards:f}=t,p=new Set(f.flatMap(({ids:e})=>e.map(e=>e.split(`:`)[0]))).size,m=f.length>0?f.map(l).join(`
`):`<p>${r.r(t)}.</p>`;return`<details class="rule ${i} ${a[i]}"><summary>
<span class="line quiet" title="${n.t(o)}">${c}</span>${s(i)}
<span class="text">${u?`<code>${n.t(u)}</code> `:``}${n.t(d)}</span>
<span class="link small">${p>0?e.Ci(p,`trace`):``}</span></summary>
<div class="body">${m}</div></details>`}(t)});return i.length>0?`<h2>${n.t(t)}</h2>
<section class="card">${o.join(`
`)}</section>
`:``}exports.renderCoveragePage=function*(e){let a=[`guarded`,`unguarded`,`untested`].map(t=>`<label><input type="checkbox" id="show-${t}" checked>${s(t,`${e.counts[t]} ${t}`)}<span class="quiet">${r.t[t]}</span></label>`),c=[...e.problems,...e.notes].map(e=>`<p>${o(e)}</p>`);yield`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${i}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>replaygate: prompt coverage</title>
<style>${t.n}</style>
</head>
<body>
<header><div class="label">Prompt coverage</div><h1>${r.a(e)}</h1>
${c.join(`
`)}
<div class="toolbar legend">${a.join(`
`)}</div>
<p class="quiet small">Open a rule to see its evidence. The search stops at the first guarding traces that it confirms, so there may be more.</p></header>
<main>
`;for(let[t,n]of Map.groupBy(e.rules,e=>e.agent))yield d(`${t}: prompt`,n.filter(({tool:e})=>!e)),yield d(`${t}: tool descriptions`,n.filter(({tool:e})=>e));yield`</main>
<footer class="quiet small">${n.t(r.i(e))}</footer>
</body>
</html>
`};